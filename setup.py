from pathlib import Path

from setuptools import find_packages, setup

# Where dmlab2d has no build the install goes through, and the first use says why it cannot run.
HAS_DMLAB2D = 'sys_platform == "linux" or sys_platform == "darwin"'

setup(
    name="onpolicy",
    version="0.1.0",
    description="MAPPO with RIM and SCOFF attention on Melting Pot",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11.4",
    packages=[*find_packages(include=["onpolicy", "onpolicy.*"]), "onpolicy.conf"],
    package_dir={"onpolicy": "onpolicy", "onpolicy.conf": "conf"},
    package_data={"onpolicy.conf": ["*.yaml", "*/*.yaml"], "onpolicy.envs.meltingpot": ["lua/*"]},
    install_requires=[
        "torch>=2.11",
        f"dmlab2d>=1.0.2; {HAS_DMLAB2D}",
        "filelock",
        "hydra-core>=1.3.2,<1.4",
        "hydra-joblib-launcher",
        "hydra-submitit-launcher",
        "imageio-ffmpeg",
        "joblib",
        "llvmlite",
        "matplotlib>=3.7",
        "numba>=0.63",
        "numpy",
        "pettingzoo>=1.24",
        "pillow>=10.1",
        "platformdirs",
        "psutil",
        "pydantic>=2.6",
        "pyyaml",
        "tensorboard",
        "tqdm",
        "typing-extensions",
        "wandb>=0.19.10",
        # Melting Pot is fetched with pip. Its substrates import the rest.
        "pip",
        "absl-py",
        "dm-env",
        "dm-tree",
        "immutabledict",
        "ml-collections",
        "networkx",
    ],
    extras_require={
        "bots": ["dm-meltingpot==2.4.1"],
        "dev": [
            "build",
            "hypothesis",
            "import-linter",
            "mpe2>=1.2",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-psutil",
            "types-pyyaml",
            "types-tqdm",
        ],
    },
    entry_points={
        "console_scripts": [
            f"onpolicy-{name} = onpolicy.scripts.{name}:main"
            for name in ("train", "eval", "plot", "paper", "bench", "fetch")
        ],
        "onpolicy.runners": ["tabular = onpolicy.plugins.tabular.runner:TabularRunner"],
    },
)
