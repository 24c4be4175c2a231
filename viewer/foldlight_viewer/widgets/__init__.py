"""The Qt widgets that show a scene.

The canvas is built in three layers, each a subclass of the one before: a Viewport is the camera,
a SceneView paints, and a Canvas answers the mouse and the keys.
"""
