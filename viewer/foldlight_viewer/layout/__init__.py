"""From a view to a scene: where each box and edge goes. It needs no Qt."""
