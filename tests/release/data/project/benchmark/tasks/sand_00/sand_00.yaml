camera_control:
  HY-WorldPlay: null
  lingbot: null
evaluation: null
id: sand_00
level: 4
prompts:
  camera_WM: ''
  video_WM: Sand runs through an hourglass.
