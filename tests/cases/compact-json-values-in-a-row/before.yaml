{"apiVersion":"v1","kind":"Pod","metadata":{"name":"\ud83d\ude80"},"spec":{"containers":[]}}
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"\ud83d\ude80"},"spec":{"containers":[]}}