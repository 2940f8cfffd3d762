# Derived by pytest-stevo (`stevo twins`). The benchmark's authors did not write this task.
id: ice_00
level: 1
stevo_derived:
  schema_version: 1
  from: ice_cardboard
prompts:
  video_WM: A hand tips the ice. The camera stays still.
  camera_WM: ''
camera_control: {}
evaluation:
  hiding: none
