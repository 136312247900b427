tag: "1.4"
# Whether to run the seeding hook on install.
seed: true
