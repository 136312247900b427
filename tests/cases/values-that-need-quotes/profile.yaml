pools: {p: {labels: {a: true, b: 12.10, c: 017, y: no, e: '', f: 1e3}}}
