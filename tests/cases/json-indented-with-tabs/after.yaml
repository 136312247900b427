{
	"apiVersion": "v1",
	"kind": "Pod",
	"spec": {
		"nodeSelector": {
			"pool": "ml"
		},
		"tolerations": [
			{
				"key": "a"
			},
			{
				"key": "dedicated",
				"operator": "Equal",
				"value": "ml",
				"effect": "NoSchedule"
			}
		]
	}
}
