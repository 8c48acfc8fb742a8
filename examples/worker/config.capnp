using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  sockets = [(name = "http", address = "127.0.0.1:8787", http = (), service = "main")],
  services = [
    (name = "main", worker = (
      modules = [(name = "worker.js", esModule = embed "dist/worker.js")],
      compatibilityDate = "2026-12-01",
      # Recent dates turn Node compatibility on. Flintwire does not need it.
      compatibilityFlags = ["no_nodejs_compat", "no_nodejs_compat_v2"],
      bindings = [
        (name = "TOKEN", fromEnvironment = "TOKEN"),
        (name = "UPSTREAM", fromEnvironment = "UPSTREAM"),
      ],
    )),
    # By default a Worker reaches only public addresses. This one reaches only its own machine.
    (name = "internet", network = (allow = ["local"])),
  ],
);
