from stevo_plugin.cli.main import main

raise SystemExit(main())
