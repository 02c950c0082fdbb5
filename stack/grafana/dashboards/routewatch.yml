apiVersion: 1

providers:
  - name: routewatch
    type: file
    folder: routewatch
    options:
      path: /etc/routewatch
