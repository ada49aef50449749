defaults:
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

run_dir: null     # a run's folder or one of its checkpoints, or a list of them
policy: run       # run, random
scenario: null    # a scenario, a substrate, or all of the run's scenarios; null: the run's own game
published: null   # DeepMind's results file (.feather), for normalised scores
lineup: auto      # trained: the run's seats and partners; drawn: each seat draws one of its policies
population: {}    # another line-up, as in +population.rival.seats=2 +population.rival.policy=DIR
shuffle_seats: false  # deal that line-up's kinds to the seats anew for each episode
cooperators: null # with defectors, the two pools of a Schelling diagram
defectors: null
frame_cap: null   # the longest episode; null: the substrate's own, whatever the run trained with
episodes: 100
seed: 0
output: null      # a file for the result, as JSON
crossplay: false  # each of the runs visits each
visitors: 1       # their seats, in cross-play and with blank
blank: null       # tests attention, by blanking this share of the visitors' positions
video: null       # an .mp4 or .gif file for one episode
attention: null   # a folder for pictures of RIM's or SCOFF's attention
episode: 0        # the one that those two show
player: null      # whose attention; null: the first focal player's
backend: auto     # auto, native, dmlab2d
num_envs: auto    # auto: 128 on the native engine, 8 on dmlab2d
workers: auto
trust_code: false # import code that a run names, even if it came with the run

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: runs/.sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  job:
    chdir: false
  help:
    template: |
      Scores agents by Melting Pot's protocol, and films them.

        onpolicy-eval run_dir=DIR
        onpolicy-eval run_dir=DIR scenario=territory__rooms_2 episodes=400 output=score.json
        onpolicy-eval run_dir=DIR episodes=4 video=episode.mp4 attention=attention
        onpolicy-eval run_dir=DIR scenario=all published=meltingpot-results.feather
        onpolicy-eval run_dir=DIR +population.rival.seats=2 +population.rival.policy=OTHER_DIR
        onpolicy-eval run_dir=[DIR,DIR] crossplay=true
        onpolicy-eval cooperators=DIR defectors=OTHER_DIR output=schelling.json
        onpolicy-eval policy=random scenario=territory__rooms_3

      Keys (key=value):

      $CONFIG
      --hydra-help lists Hydra's own flags.
