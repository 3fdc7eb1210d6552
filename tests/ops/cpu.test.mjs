// Every op's values and derivatives, on the CPU.

import { testOnCpu } from "./suite.mjs";

await testOnCpu();
