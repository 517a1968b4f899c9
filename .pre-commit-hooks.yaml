- id: brokerconfig-validate
  name: brokerconfig validate
  description: Checks BrokerClusters, BrokerOverrides and QueuePolicies as admission would.
  language: python
  entry: brokerconfig validate
  # An object is judged with its siblings, which the commit may not touch. Name your own folders in args.
  args: [.]
  pass_filenames: false
  files: \.(ya?ml|json)$
