apiVersion: v2
name: shop
description: A small shop with no placement settings of its own.
version: 0.1.0
