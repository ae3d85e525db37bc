"""All settings are in pyproject.toml. This only makes an editable install get its data files."""

from setuptools import Distribution, setup


class WithDataFiles(Distribution):
    def has_data(self) -> bool:
        """Setuptools asks by this name for an editable install, but defines only the other."""
        return self.has_data_files()


setup(distclass=WithDataFiles)
