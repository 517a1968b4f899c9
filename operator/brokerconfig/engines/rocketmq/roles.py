BROKER = "broker"
NAME_SERVER = "nameserver"
CONTROLLER = "controller"
