models:
  served:
    api_key_env: VIDEO_KEY
    model_id: served
    poll_interval: 0.1
    provider: openai_sora
    retries: 1
    seconds: 3
    size: 128x72
    timeout: 1
    type: api
