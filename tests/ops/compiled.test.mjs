// Every op's values and derivatives on the CPU, inside `compile`.

import { testOnCpu } from "./suite.mjs";

await testOnCpu({ wrap: (gl) => gl.compile, trials: 4 });
