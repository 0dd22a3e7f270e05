export * from "@fogline/rapier";
