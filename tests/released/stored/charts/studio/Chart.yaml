apiVersion: v2
name: studio
version: 1.2.0
