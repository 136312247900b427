apiVersion: v2
name: service
description: One Deployment, with the usual values for placing it.
version: 0.1.0
