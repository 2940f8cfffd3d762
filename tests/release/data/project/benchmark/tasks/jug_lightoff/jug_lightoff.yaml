camera_control:
  HY-WorldPlay: right-4
  lingbot: right-4
evaluation: null
id: jug_lightoff
level: 5
prompts:
  camera_WM: A hand tips the jug.
  video_WM: A hand tips the jug; the lights go off. After a pause, the lights come
    back on.
