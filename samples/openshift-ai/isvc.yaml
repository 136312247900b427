apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: leaf-blight
  annotations:
    opendatahub.io/hardware-profile-name: a100
spec:
  predictor:
    tolerations:
      - key: example.com/maintenance
        operator: Exists
    model:
      modelFormat:
        name: onnx
      storageUri: s3://models/leaf-blight
