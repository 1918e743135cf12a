// The entry point of pages that only show a transcript.

import { enableTrace } from "./trace.js";

enableTrace();
