camera_control:
  HY-WorldPlay: null
  lingbot: null
evaluation: null
id: ball_cardboard
level: 2
prompts:
  camera_WM: ''
  video_WM: A hand tips the ball; a board covers it. After a pause, the board is lowered.
    The camera stays still.
