kafka:
  config:
    num.io.threads: 8
    auto.create.topics.enable: false
