apiVersion: v2
name: platform
description: A stand-in that reads placement from the same values as the vendor's chart.
version: 0.1.0
