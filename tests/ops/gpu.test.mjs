// Every op's values and gradients on WebGPU, against the CPU's.

import { testOnGpu } from "./suite.mjs";

await testOnGpu();
