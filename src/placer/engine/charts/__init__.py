"""Place the pods of a chart: those of a release, or those of `values --chart`."""
