{
	"apiVersion": "v1",
	"kind": "Pod",
	"spec": {
		"nodeSelector": null,
		"tolerations": [
			{
				"key": "a"
			}
		]
	}
}
