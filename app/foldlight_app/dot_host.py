"""The child process in which Graphviz runs."""

from foldlight_passes.child import serve
from foldlight_viewer.dot import place

if __name__ == "__main__":
    serve(place)
