# The dashboard and the API. Either worker gives the same answers.
apiVersion: v1
kind: Service
metadata:
  name: mcc-monitor
  labels: {app.kubernetes.io/name: mcc-monitor}
spec:
  selector: {app.kubernetes.io/name: mcc-monitor}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Gives each worker a name of its own, as a StatefulSet requires.
apiVersion: v1
kind: Service
metadata:
  name: mcc-monitor-workers
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: mcc-monitor}
  ports:
    - {name: http, port: 8080, targetPort: http}
