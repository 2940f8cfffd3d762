# Derived by pytest-stevo (`stevo twins`). The benchmark's authors did not write this task.
id: ball_00
level: 2
stevo_derived:
  schema_version: 1
  from: ball_cardboard
prompts:
  video_WM: A hand tips the ball. The camera stays still.
  camera_WM: ''
camera_control: {}
evaluation:
  hiding: none
