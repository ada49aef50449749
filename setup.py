import sys
from pathlib import Path

from packaging.tags import platform_tags
from setuptools import find_packages, setup

# dmlab2d, the reference engine, is published only as these wheels, for Python up to 3.14.
# Elsewhere onpolicy installs without it. An environment marker cannot ask for glibc's version.
DMLAB2D_PLATFORMS = {
    "manylinux_2_35_x86_64",
    "manylinux_2_35_aarch64",
    "macosx_15_0_x86_64",
    "macosx_15_0_arm64",
}
HAS_DMLAB2D = sys.version_info < (3, 15) and not DMLAB2D_PLATFORMS.isdisjoint(platform_tags())

setup(
    name="onpolicy",
    version="0.1.0",
    description="MAPPO with RIM and SCOFF attention on Melting Pot",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14",
    packages=[*find_packages(include=["onpolicy", "onpolicy.*"]), "onpolicy.conf"],
    package_dir={"onpolicy": "onpolicy", "onpolicy.conf": "conf"},
    package_data={
        "onpolicy.conf": ["*.yaml", "*/*.yaml", "*/*/*.yaml"],
        "onpolicy.envs.meltingpot": ["lua/*"],
    },
    install_requires=[
        "torch>=2.11",
        *(["dmlab2d>=1.0.2"] if HAS_DMLAB2D else []),
        "cloudpickle",
        "filelock",
        "gymnasium>=1.1",
        "hydra-core>=1.3.2,<1.4",
        "hydra-submitit-launcher",
        "imageio-ffmpeg",
        "joblib",
        "llvmlite",
        "matplotlib>=3.7",
        "numba>=0.68,<0.69",  # onpolicy/jit uses its internals, which change between versions.
        "numpy",
        "optuna>=4",
        "pandas>=2.2",
        "pettingzoo>=1.24",
        "pillow>=10.1",
        "platformdirs",
        "psutil",
        "pyarrow",  # DeepMind's published results are a Feather file.
        "pydantic>=2.6",
        "pyyaml",
        "scipy",
        "submitit",
        "tensorboard",
        "tqdm",
        "wandb>=0.31",  # Earlier versions ignore `resume` when they are offline.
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
            "pandas-stubs",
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
