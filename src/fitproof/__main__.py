from fitproof.cli import main

raise SystemExit(main())
