camera_control:
  HY-WorldPlay: s-3, right-10, left-10
  lingbot: s-3, right-10, left-10
evaluation: null
id: kite
level: 3
prompts:
  camera_WM: ''
  video_WM: A kite climbs over the café.
