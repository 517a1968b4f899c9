# For charts/rocketmq: every request must be signed, the operator's and the brokers' own included.
#
#   kubectl create secret generic orders-acl --from-literal=username=operator --from-literal=password="$PASSWORD" \
#     --from-literal=credentials.json="{\"accessKey\": \"operator\", \"secretKey\": \"$PASSWORD\"}"
#   kubectl label secret orders-acl brokerconfig.dev/readable=true
acl:
  secretName: orders-acl
