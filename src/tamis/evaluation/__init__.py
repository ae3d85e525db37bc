"""This package has the metrics, and the tests of whether two scores really differ."""
