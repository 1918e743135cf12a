// The entry point of pages that only show a transcript.

import { enableTrace, showLinked } from "./trace.js";

enableTrace();
addEventListener("hashchange", showLinked);
