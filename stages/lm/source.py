from tamis.project.source import run_source

if __name__ == "__main__":
    run_source(__file__)
