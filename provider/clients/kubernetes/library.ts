// The bundler includes only these exports. All of the library would be three times as much to load.
export { ApiException, CoordinationV1Api, CoreV1Api, KubeConfig, Observable } from "@kubernetes/client-node";
