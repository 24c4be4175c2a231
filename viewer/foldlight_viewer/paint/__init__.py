"""Paints a scene, on the screen or into a file.

Start at painting.py. From close by it paints each band with wires, boxes, regions and highlights,
and from far away with overview. export.py does the same into a file.
"""
