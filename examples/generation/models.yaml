# stevo generate --config examples/generation/models.yaml --models toy_function --run-name try --sample 3
# A relative repo_path is looked for in the working folder, then beside this file.
models:
  toy_function:  # a Python function: its module is imported once, into the `stevo` process
    type: python
    repo_path: toy_model
    entry: toy:make_video

  diffusers_function:  # needs torch, diffusers and a GPU: see diffusers_model/image_to_video.py
    type: python
    repo_path: diffusers_model
    entry: image_to_video:make_video
    checkpoint: Wan-AI/Wan2.2-I2V-A14B-Diffusers
    num_frames: 81
    fps: 16
    settings: {width: 832, height: 480, num_inference_steps: 40}

  toy:  # the wrapper protocol: the script starts once for each video
    type: local
    repo_path: toy_model
    script: run.sh

  toy_camera:  # the same script as a camera model: one video for each scene, with a pose
    type: local
    repo_path: toy_model
    script: run.sh
    prompt_field: camera_WM
    camera_control_field: HY-WorldPlay
    camera_control_default: s-3, right-10, left-20, right-10

  toy_daemon:  # the daemon protocol: the model is loaded once, in a process of its own
    type: local
    repo_path: toy_model
    daemon_script: generate_daemon.py

  diffusers:  # the same pipeline in an environment of its own: see diffusers_model/generate_daemon.py
    type: local
    repo_path: diffusers_model
    daemon_script: generate_daemon.py
    daemon_args: --model {checkpoint} --width 832 --height 480 --frames 81 --fps 16
    checkpoint: Wan-AI/Wan2.2-I2V-A14B-Diffusers
    n_gpu: 1
    gpu_per_task: 1
