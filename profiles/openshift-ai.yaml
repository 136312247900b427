# KServe models and notebooks on NVIDIA GPU nodes in OpenShift AI, with one GPU each.
#
# If you have a HardwareProfile, pass that instead: placer apply -p hardwareprofile.yaml isvc.yaml
version: 1
pools:
  gpu:
    labels: {nvidia.com/gpu.present: "true"}
    taints: ["nvidia.com/gpu:NoSchedule"]
    resources:
      requests: {nvidia.com/gpu: 1}
      limits: {nvidia.com/gpu: 1}
rules:
  - match:
      kind: [InferenceService, LLMInferenceService, Notebook]
    exclude:
      component: [transformer, explainer, router, tokenizer]
    pool: gpu
