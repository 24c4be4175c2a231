"""The child process in which Graphviz runs."""

from foldlight_passes.support.process import serve
from foldlight_viewer.layout.dot import place

if __name__ == "__main__":
    serve(place)
