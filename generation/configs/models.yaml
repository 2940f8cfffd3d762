# The models that `stevo generate` knows. To change one, copy this file and pass it with --config.
# Every field is described in docs/reference/generating.md and docs/reference/scripts.md.
models:
  # Hosted models
  omni:
    type: api
    provider: google_omni
    model_id: gemini-omni-1.2-flash
    api_key_env: GOOGLE_API_KEY
    seconds: 8
    poll_interval: 10
    timeout: 600
    rpm_limit: 5

  veo:  # on Vertex: set GOOGLE_CLOUD_PROJECT, or `project` here
    type: api
    provider: google_veo
    model_id: veo-3.1-fast-generate-001
    seconds: 8
    poll_interval: 10
    timeout: 600
    rpm_limit: 5
    retries: 1  # its filter rejects harmless requests that pass a second time

  sora: &sora  # OpenAI's own service has closed: add the `base_url` of a server with /v1/videos
    type: api
    provider: openai_sora
    model_id: sora-2
    api_key_env: SORA_API_KEY
    seconds: 4
    size: 1280x720
    poll_interval: 20
    timeout: 900

  sora_pro:
    <<: *sora
    model_id: sora-2-pro
    seconds: 8

  # Local camera models: one video for each scene
  HY-WorldPlay:
    type: local
    repo_path: /path/to/HY-WorldPlay
    prompt_field: camera_WM
    camera_control_field: HY-WorldPlay
    camera_control_default: &pan s-3, right-10, left-20, right-10
    script: run_single.sh
    daemon_script: generate_daemon.py
    daemon_args: >-
      --model_path /path/to/HunyuanVideo-1.5 --action_ckpt /path/to/action_model.safetensors
      --model_type ar --few_step true --num_inference_steps 4
    n_gpu: 8

  LingBot:
    type: local
    runner_class: lingbot
    lingbot_motion: published  # four times HY-WorldPlay's motion; `matched` gives the same motion
    repo_path: /path/to/lingbot-world
    prompt_field: camera_WM
    camera_control_field: lingbot
    camera_control_default: *pan
    script: run_single.sh
    daemon_script: generate_daemon.py
    daemon_args: --ckpt_dir lingbot-world-base-cam --dit_fsdp --t5_fsdp
    n_gpu: 8

  gen3c:
    type: local
    repo_path: /path/to/GEN3C
    prompt_field: camera_WM
    camera_control_field: HY-WorldPlay
    camera_control_default: *pan
    script: run.sh
    daemon_script: generate_daemon.py
    daemon_args: --checkpoint_dir /dev/shm/checkpoints --height 704 --width 1280 --guidance 1 --num_gpus 8
    n_gpu: 8

  # Local text-and-image models
  wan22:
    type: local
    repo_path: /path/to/Wan2.2
    script: run_single.sh
    daemon_script: generate_daemon.py
    daemon_args: --ckpt_dir Wan2.2-I2V-A14B --dit_fsdp --t5_fsdp
    n_gpu: 8

  HunyuanVideo15:
    type: local
    repo_path: /path/to/HunyuanVideo-1.5
    script: run_single.sh
    daemon_script: generate_daemon.py
    daemon_args: --model_path /path/to/HunyuanVideo-1.5/ckpts --resolution 720p --offloading false --video_length 193
    n_gpu: 4

  cogvideox:
    type: local
    repo_path: /path/to/CogVideo/sat
    script: inference.sh
    daemon_script: generate_daemon.py
    daemon_args: --base configs/cogvideox1.5_5b_i2v.yaml configs/inference_daemon.yaml
    n_gpu: 1
    gpu_per_task: 1

  # The demo's models, which render only the demo's simulated tasks
  sim_faithful:
    type: simulated
    behaviour: faithful

  sim_forgetful:
    type: simulated
    behaviour: forgetful

  sim_timed:  # hides for as long as a task asks, and forgets after `memory_seconds`; `none` never does
    type: simulated
    behaviour: timed
    memory_seconds: 3
