class Runs:
    def __init__(self, w):
        pass

    def close(self):
        pass
