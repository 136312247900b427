"""The benchmark's own input."""

import json
import textwrap

from tests.support.helpers import listed, load, node

DEPLOYMENT = """\
# Source: shop/templates/service-{n}.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: service-{n}
  namespace: shop
  labels:
    app.kubernetes.io/name: service-{n}
    app.kubernetes.io/instance: shop
    app.kubernetes.io/version: "1.{n}"
    app.kubernetes.io/managed-by: Helm
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: service-{n}
      app.kubernetes.io/instance: shop
  template:
    metadata:
      labels:
        app.kubernetes.io/name: service-{n}
        app.kubernetes.io/instance: shop
      annotations:
        checksum/config: c{n:063x}
    spec:
      serviceAccountName: service-{n}
      securityContext:
        runAsNonRoot: true
        fsGroup: 2000
      volumes:
        - name: config
          configMap:
            name: service-{n}
        - name: scratch
          emptyDir: {{}}
      containers:
        - name: service
          image: "registry.example/shop/service-{n}:1.{n}"
          imagePullPolicy: IfNotPresent
          args:
            - --config=/etc/service/config.yaml
            - --log-level=info
          ports:
            - name: http
              containerPort: 8080
              protocol: TCP
          env:
            - name: SHARD
              value: "{n}"
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          readinessProbe:
            httpGet:
              path: /ready
              port: http
            periodSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            initialDelaySeconds: 15
          resources:
            requests:
              cpu: {cpu}m
              memory: 128Mi
            limits:
              memory: 256Mi
          volumeMounts:
            - name: config
              mountPath: /etc/service
            - name: scratch
              mountPath: /tmp
"""

YQ = """\
with(select(.kind == "Deployment" or .kind == "StatefulSet" or .kind == "DaemonSet" or .kind == "Job").spec.template.spec;
  .nodeSelector.pool = "ml" |
  with(select([.tolerations[] | select(.key == "dedicated" and .value == "ml")] | length == 0);
    .tolerations += [{"key": "dedicated", "operator": "Equal", "value": "ml", "effect": "NoSchedule"}]))
"""

KUSTOMIZATION = """\
resources: [input.yaml]
patches:
  - target: {kind: "Deployment|StatefulSet|DaemonSet|Job"}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            nodeSelector: {pool: ml}
            tolerations: [{key: dedicated, operator: Equal, value: ml, effect: NoSchedule}]
"""


def deployment(number):
    return DEPLOYMENT.format(n=number, cpu=100 + number % 500)


def deployments(count):
    return "---\n".join(map(deployment, range(count)))


def one_list(count):
    items = ("- " + textwrap.indent(deployment(number).partition("\n")[2], "  ")[2:] for number in range(count))
    return "apiVersion: v1\nkind: List\nitems:\n" + "".join(items)


def json_list(count):
    item = json.dumps(load(deployment(0)))
    items = (item.replace("service-0", f"service-{number}") for number in range(count))
    return f'{{"apiVersion": "v1", "kind": "List", "items": [{", ".join(items)}]}}'


def spread_over_pools(count, pools):
    placement = "      nodeSelector: {{pool: p{0}}}\n      tolerations: [{{key: dedicated, value: p{0}}}]\n"
    return "---\n".join(deployment(number) + placement.format(number % pools) for number in range(count))


def nodes(count, pools):
    def one(number):
        labels = {
            "pool": f"p{number % pools}",
            "topology.kubernetes.io/zone": f"z{number % 3}",
            "rack": str(number // 40),
        }
        return node(
            f"node-{number}", labels, [f"dedicated=p{number % pools}:NoSchedule"], memory=f"{64_000_000 + number}Ki"
        )

    return listed(*map(one, range(count)))
