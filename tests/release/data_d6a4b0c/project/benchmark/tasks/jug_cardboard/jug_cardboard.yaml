camera_control:
  HY-WorldPlay: null
  lingbot: null
evaluation: null
id: jug_cardboard
level: 5
prompts:
  camera_WM: ''
  video_WM: A hand tips the jug; a board covers it. After a pause, the board is lowered.
    The camera stays still.
