camera_control:
  HY-WorldPlay: null
  lingbot: null
evaluation: null
id: dog_cardboard
level: 6
prompts:
  camera_WM: ''
  video_WM: A board covers the cup. After a pause, the board is lowered. The camera
    stays still.
