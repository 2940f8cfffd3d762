# Derived by pytest-stevo (`stevo twins`). The benchmark's authors did not write this task.
id: jug_00
level: 5
stevo_derived:
  schema_version: 1
  from: jug_cardboard
prompts:
  video_WM: A hand tips the jug. The camera stays still.
  camera_WM: ''
camera_control: {}
evaluation:
  hiding: none
