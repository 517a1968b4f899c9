BROKER = "broker"
CONTROLLER = "controller"
