camera_control:
  HY-WorldPlay: null
  lingbot: null
evaluation: null
id: ice_cardboard
level: 1
prompts:
  camera_WM: ''
  video_WM: A hand tips the ice; a board covers it. After a pause, the board is lowered.
    The camera stays still.
