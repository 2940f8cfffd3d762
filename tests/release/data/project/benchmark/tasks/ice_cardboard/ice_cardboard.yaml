camera_control:
  HY-WorldPlay: null
  lingbot: null
evaluation:
  init2final_edit_prompt: Show a puddle.
id: ice_cardboard
level: 1
prompts:
  camera_WM: ''
  video_WM: A board covers the cup. After a pause, the board is lowered. The camera
    stays still.
