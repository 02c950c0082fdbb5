from routewatch._cli import main

raise SystemExit(main())
