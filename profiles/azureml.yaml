# An AKS pool tainted Workload=MachineLearning, for the Deployments that AzureML creates.
#
# The scheduler's message gives no effect and no label, so this only tolerates the taint. To pin
# workloads as well, extend it and give the pool its label:
#
#   extends: [azureml]
#   pools:
#     ml:
#       labels: {kubernetes.azure.com/agentpool: ml}
#       taints: [Workload=MachineLearning:NoSchedule]
#
# Microsoft's supported route is an ml.azure.com/* taint, which AzureML's pods already tolerate,
# with an InstanceType that selects the pool.
version: 1
pools:
  ml:
    taints: [Workload=MachineLearning]
