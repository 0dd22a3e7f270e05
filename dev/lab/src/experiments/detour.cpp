// Recast and Detour, as the peer of `fogline-lab paths`, `costs` and `crowd`. See detour.rs.
//
// It reads numbers from stdin: the bake settings, the areas' costs, the boxes that mark them, the links, the triangles,
// and the start and goal of each problem.
// `paths` prints a line for each problem: each point of its path and whether a link starts there, or nothing if it has none.
// `crowd` then reads a speed, an acceleration and a step's seconds. For each count of steps that follows, it takes
// them and prints a line: their CPU seconds, and the position of each agent.

#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>

#include <recastnavigation/DetourCommon.h>
#include <recastnavigation/DetourCrowd.h>
#include <recastnavigation/DetourNavMeshBuilder.h>
#include <recastnavigation/DetourNavMeshQuery.h>
#include <recastnavigation/Recast.h>

#include "baseline.h"

struct Settings {
    float cell, radius, headroom, step, slope;
};

struct Markings {
    std::vector<float> costs;
    // Two corners and an area for each box, and two ends for each link.
    std::vector<float> boxes, links;
};

// Recast's area 0 is no ground at all, and its usual area stands for Fogline's area 0.
static void setCosts(dtQueryFilter& filter, const Markings& markings) {
    for (size_t area = 1; area < markings.costs.size(); area++) filter.setAreaCost(static_cast<int>(area), markings.costs[area]);
}

static dtNavMesh* bake(const Settings& settings, const Markings& markings, const std::vector<float>& corners) {
    const float rise = 0.05f;
    const int count = static_cast<int>(corners.size() / 3), triangles = count / 3;
    const int headroom = static_cast<int>(std::ceil(settings.headroom / rise));
    const int step = static_cast<int>(std::lround(settings.step / rise));
    std::vector<int> indices(count);
    std::iota(indices.begin(), indices.end(), 0);
    std::vector<unsigned char> areas(triangles);
    float low[3], high[3];
    int width = 0, depth = 0;
    rcCalcBounds(corners.data(), count, low, high);
    high[1] += settings.headroom;
    rcCalcGridSize(low, high, settings.cell, &width, &depth);

    rcContext context(false);
    rcHeightfield* solid = rcAllocHeightfield();
    rcCompactHeightfield* open = rcAllocCompactHeightfield();
    rcContourSet* contours = rcAllocContourSet();
    rcPolyMesh* polygons = rcAllocPolyMesh();
    rcPolyMeshDetail* detail = rcAllocPolyMeshDetail();
    rcMarkWalkableTriangles(&context, settings.slope, corners.data(), count, indices.data(), triangles, areas.data());
    need(rcCreateHeightfield(&context, *solid, width, depth, low, high, settings.cell, rise) &&
             rcRasterizeTriangles(&context, corners.data(), areas.data(), triangles, *solid, step),
         "rasterise the level");
    rcFilterLowHangingWalkableObstacles(&context, step, *solid);
    rcFilterLedgeSpans(&context, headroom, step, *solid);
    rcFilterWalkableLowHeightSpans(&context, headroom, *solid);
    // The ledge filter has already taken one cell from the edge of a drop.
    need(rcBuildCompactHeightfield(&context, headroom, step, *solid, *open) &&
             rcErodeWalkableArea(&context, static_cast<int>(settings.radius / settings.cell), *open),
         "find the ground");
    for (const float* box = markings.boxes.data(); box < markings.boxes.data() + markings.boxes.size(); box += 7) {
        // Recast also marks the cell that a box's far side touches.
        const float last[3] = {box[3] - settings.cell / 2, box[4], box[5] - settings.cell / 2};
        rcMarkBoxArea(&context, box, last, static_cast<unsigned char>(box[6]), *open);
    }
    need(rcBuildDistanceField(&context, *open) && rcBuildRegions(&context, *open, 0, 64, 400) &&
             rcBuildContours(&context, *open, 1.3f, static_cast<int>(12 / settings.cell), *contours) &&
             rcBuildPolyMesh(&context, *contours, DT_VERTS_PER_POLYGON, *polygons) &&
             rcBuildPolyMeshDetail(&context, *polygons, *open, 6 * settings.cell, 0.2f, *detail),
         "build the mesh");
    std::fill_n(polygons->flags, polygons->npolys, 1);

    dtNavMeshCreateParams tile{};
    tile.verts = polygons->verts, tile.vertCount = polygons->nverts;
    tile.polys = polygons->polys, tile.polyCount = polygons->npolys, tile.nvp = polygons->nvp;
    tile.polyAreas = polygons->areas, tile.polyFlags = polygons->flags;
    tile.detailMeshes = detail->meshes;
    tile.detailVerts = detail->verts, tile.detailVertsCount = detail->nverts;
    tile.detailTris = detail->tris, tile.detailTriCount = detail->ntris;
    tile.walkableHeight = settings.headroom, tile.walkableRadius = settings.radius, tile.walkableClimb = settings.step;
    tile.cs = settings.cell, tile.ch = rise, tile.buildBvTree = true;
    const size_t links = markings.links.size() / 6;
    const std::vector<float> linkRadii(links, 1);
    const std::vector<unsigned short> linkFlags(links, 1);
    const std::vector<unsigned char> linkAreas(links, RC_WALKABLE_AREA), linkDirections(links, DT_OFFMESH_CON_BIDIR);
    tile.offMeshConVerts = markings.links.data(), tile.offMeshConCount = static_cast<int>(links);
    tile.offMeshConRad = linkRadii.data(), tile.offMeshConFlags = linkFlags.data();
    tile.offMeshConAreas = linkAreas.data(), tile.offMeshConDir = linkDirections.data();
    dtVcopy(tile.bmin, polygons->bmin);
    dtVcopy(tile.bmax, polygons->bmax);
    unsigned char* data = nullptr;
    int size = 0;
    dtNavMesh* mesh = dtAllocNavMesh();
    need(dtCreateNavMeshData(&tile, &data, &size) && dtStatusSucceed(mesh->init(data, size, DT_TILE_FREE_DATA)),
         "load the mesh");
    return mesh;
}

// Moves a point onto the mesh, and gives its polygon.
static dtPolyRef land(const dtNavMeshQuery& query, float* point) {
    const float reach[3] = {2, 4, 2};
    const dtQueryFilter filter;
    float landed[3];
    dtPolyRef polygon = 0;
    query.findNearestPoly(point, reach, &filter, &polygon, landed);
    if (polygon) dtVcopy(point, landed);
    return polygon;
}

static void paths(const dtNavMeshQuery& query, const Markings& markings, std::vector<float>& ends) {
    const int most = 2048;
    dtQueryFilter filter;
    setCosts(filter, markings);
    for (float* from = ends.data(); from < ends.data() + ends.size(); from += 6) {
        const dtPolyRef first = land(query, from), last = land(query, from + 3);
        dtPolyRef corridor[most];
        float points[3 * most];
        unsigned char flags[most];
        int polygons = 0, count = 0;
        query.findPath(first, last, from, from + 3, &filter, corridor, &polygons, most);
        const bool isFound = polygons > 0 && corridor[polygons - 1] == last;
        if (isFound) query.findStraightPath(from, from + 3, corridor, polygons, points, flags, nullptr, &count, most);
        for (int at = 0; at < count; at++) {
            const bool startsLink = flags[at] & DT_STRAIGHTPATH_OFFMESH_CONNECTION;
            std::printf("%f %f %f %d ", points[3 * at], points[3 * at + 1], points[3 * at + 2], startsLink);
        }
        std::printf("\n");
    }
}

static void crowd(dtNavMesh* mesh, const dtNavMeshQuery& query, const Settings& settings, const Markings& markings,
                  std::vector<float>& ends) {
    const int agents = static_cast<int>(ends.size() / 6);
    dtCrowd* crowd = dtAllocCrowd();
    need(crowd->init(agents, settings.radius, mesh), "make a crowd");
    setCosts(*crowd->getEditableFilter(0), markings);
    // The medium quality of Recast's demo, which is cheaper than its default.
    dtObstacleAvoidanceParams avoidance = *crowd->getObstacleAvoidanceParams(0);
    avoidance.velBias = 0.5f, avoidance.adaptiveDivs = 5, avoidance.adaptiveRings = 2, avoidance.adaptiveDepth = 2;
    crowd->setObstacleAvoidanceParams(0, &avoidance);

    dtCrowdAgentParams agent{};
    agent.maxSpeed = number();
    agent.maxAcceleration = number();
    agent.radius = settings.radius, agent.height = settings.headroom;
    agent.collisionQueryRange = 12 * settings.radius, agent.pathOptimizationRange = 30 * settings.radius;
    agent.updateFlags = DT_CROWD_ANTICIPATE_TURNS | DT_CROWD_OBSTACLE_AVOIDANCE | DT_CROWD_OPTIMIZE_VIS | DT_CROWD_OPTIMIZE_TOPO;
    const float seconds = number();
    for (int index = 0; index < agents; index++) {
        float* from = &ends[6 * index];
        land(query, from);
        const dtPolyRef goal = land(query, from + 3);
        need(crowd->addAgent(from, &agent) == index, "add an agent");
        crowd->requestMoveTarget(index, goal, from + 3);
    }
    for (int steps = 0; std::scanf("%d", &steps) == 1; std::fflush(stdout)) {
        const double began = cpuSeconds();
        while (steps-- > 0) crowd->update(seconds, nullptr);
        std::printf("%f", cpuSeconds() - began);
        for (int index = 0; index < agents; index++) {
            const float* at = crowd->getAgent(index)->npos;
            std::printf(" %.3f %.3f %.3f", at[0], at[1], at[2]);
            // One that has arrived stops, as Fogline's do, and costs less from then on.
            if (dtVdist2D(at, &ends[6 * index + 3]) < settings.radius / 2) crowd->resetMoveTarget(index);
        }
        std::printf("\n");
    }
}

int main(int count, char** arguments) {
    const Settings settings{number(), number(), number(), number(), number()};
    const Markings markings{numbers(), numbers(), numbers()};
    dtNavMesh* mesh = bake(settings, markings, numbers());
    std::vector<float> ends = numbers();
    dtNavMeshQuery query;
    need(dtStatusSucceed(query.init(mesh, 65535)), "make a query");
    if (count > 1 && std::strcmp(arguments[1], "crowd") == 0) {
        crowd(mesh, query, settings, markings, ends);
    } else {
        paths(query, markings, ends);
    }
}
