"""From a view to a scene: where each box and edge goes. It needs no Qt.

Start at arrange.py, which calls the others in this order: visible, cards, bands, bundles, wiring,
placement (by dot, or else layered) and stacking. The result is described in scene.py.
"""
